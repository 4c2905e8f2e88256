"""Keep cached values out of pickles, so that what a class caches is free to change."""

from collections.abc import Mapping
from typing import Any, ClassVar


class PicklesFieldsOnly:
    """A base for frozen dataclasses that users' pickles hold. Only their fields are kept."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __getstate__(self) -> dict[str, Any]:
        return self._fields_in(vars(self))

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(self._fields_in(state))

    def _fields_in(self, state: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in state.items() if name in self.__dataclass_fields__}
