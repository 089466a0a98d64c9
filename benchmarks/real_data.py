"""`MatrixCompleter` on photographs, beside scikit-learn's imputers.

They are scikit-learn's two samples, from the Flickr pages of danielbuechele and vultilion
(CC BY 2.0). The regressor's real data are in `benchmarks.gate`.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_sample_image
from sklearn.impute import KNNImputer, SimpleImputer

from solvers.estimators import MatrixCompleter


def image_errors(name):
    """RMSE in grey levels, with 30% of the pixels missing and 10% set to black or white."""
    rng = np.random.default_rng(0)
    image = load_sample_image(name)[:424].reshape(106, 4, 160, 4, 3).mean(axis=(1, 3, 4))
    damaged = np.where(rng.random(image.shape) < 0.1, rng.choice([0, 255], image.shape), image)
    damaged[rng.random(image.shape) < 0.3] = np.nan
    repairs = {
        "MatrixCompleter, low_rank_": MatrixCompleter().fit(damaged).low_rank_,
        "the same, refit=False": MatrixCompleter(refit=False).fit(damaged).low_rank_,
        "KNNImputer": KNNImputer().fit_transform(damaged),
        "SimpleImputer": SimpleImputer().fit_transform(damaged),
    }
    regions = {"missing": np.isnan(damaged), "all": np.ones(image.shape, bool)}
    return {
        (name, region): {
            method: np.sqrt(np.mean((repair - image)[pixels] ** 2))
            for method, repair in repairs.items()
        }
        for region, pixels in regions.items()
    }


def main():
    images = image_errors("china.jpg") | image_errors("flower.jpg")
    print(image_errors.__doc__, pd.DataFrame(images).T.round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main()
