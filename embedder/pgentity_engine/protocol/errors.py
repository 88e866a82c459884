"""Errors that are meant for the user, each with the SQLSTATE that it is raised under."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pgentity_engine.protocol.messages import ErrorFields


class Error(Exception):
    """A fault that the user can act on, worded like PostgreSQL's own errors."""

    sqlstate = "58000"

    def __init__(self, message: str, hint: str | None = None, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint
        self.sqlstate = sqlstate or self.sqlstate

    def fields(self) -> "ErrorFields":
        """The arguments that rebuild this error on the far side of a socket."""
        return {"message": str(self), "hint": self.hint, "sqlstate": self.sqlstate}


class InputError(Error):
    """A bad argument or bad data."""

    sqlstate = "22023"


class PrivilegeError(Error):
    sqlstate = "42501"
