"""Each kind of result as the file format's description, and back.

Every field is named here on both sides, so a record may be renamed or rebuilt without any change
to a file. ``describe_x`` goes from a record to the format, and ``restore_x`` the other way.
"""

from bayesmodels.saving.rejoining import rejoin
from bayesmodels.saving.results import restore, save

__all__ = ["rejoin", "restore", "save"]
