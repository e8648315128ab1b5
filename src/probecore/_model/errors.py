"""The exceptions that callers and plugins meet."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause."""


class UnknownDevice(InputError, KeyError):
    """No device has this id."""

    def __init__(self, device_id: str, known: "Iterable[str]" = ()) -> None:
        super().__init__(device_id, list(known))

    def __str__(self) -> str:
        return f"no device {self.args[0]!r}; known devices: {', '.join(self.args[1]) or 'none'}"


class UnclaimedDump(InputError):
    """No plugin says that a file is of its kind. The text tells of those that broke on it."""


class PluginFault(InputError):
    """A file was not read because a plugin is broken, and not because the file is."""


class ScannerAbsent(PluginFault):
    """A plugin cannot look at files at all, so it is not known whether this one is of its kind."""


class BackendError(Exception):
    """Raised by a plugin whose API is installed but broken, when it knows why."""

    def __init__(self, message: str, *, code: str = "error", fix: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.fix = fix


class BackendUnavailable(BackendError):
    """Raised by a plugin whose API is not installed on this machine."""

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message, code="not_installed", fix=fix)


class TokenError(InputError):
    """A text is not a valid target token.

    `kind` is `Charset`, `Colons`, `Namespace`, `FieldCount`, `Field` or `NonCanonical`, and `field`
    names the part that is wrong, if one is.
    """

    def __init__(self, message: str, kind: str = "Field", field: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.field = field
