"""The error for a result that is read too early. Only raising it loads this module, and scikit-learn with it."""

from lhmst_platform.errors import InputError

try:
    from sklearn.exceptions import NotFittedError as _Base
except ImportError:
    _Base = AttributeError


class NotFittedError(InputError, _Base):
    """It is scikit-learn's own where that is installed, and always an AttributeError, so that `hasattr` works."""
