"""How a fit can end."""

SUCCEEDED = ("converged", "fixed_steps", "ok")
# These may be the machine's fault, so they are never stored and the next run tries again.
RETRIED = ("error", "timeout")
