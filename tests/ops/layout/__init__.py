"""The change of layout. The `channels_first` cases of other families run it too."""

from tests.support.family import Family

FAMILY = Family()
