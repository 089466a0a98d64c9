"""What made a fit: code, data files and packages. A stored fit is reused while they last."""
