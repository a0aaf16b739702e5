"""The messages about users, their tokens and their usage."""

from pydantic import BaseModel, Field

from dfe.service.wire.messages import RequestBody, User

USER_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$"


class UserStatus(User):
    """A user, as lists show them."""

    tokens: int = Field(description="How many valid tokens the user has")
    expires: float | None = Field(description="When the last token expires, if it ever does")
    disk_bytes: int = Field(
        description="The size of their kernels and jobs, with the room reserved for outputs"
    )
    disk_quota: int | None = Field(description="In bytes")


class Usage(BaseModel):
    """The time for which boards loaded, ran or were leased for a user, in the 900 s from `start`."""

    user: str
    start: float
    board_seconds: float


class UserRights(RequestBody):
    """What an admin sets for a user. One that is left out stays as it is."""

    is_admin: bool | None = Field(default=None, description="False for a new user")
    quota: int | None = Field(default=None, ge=0, le=256, description="Half of the boards for a new user")
    disk_quota: int | None = Field(default=None, ge=0, le=1 << 53, description="In bytes")


class TokenOrder(UserRights):
    """A request for a user's token."""

    user: str = Field(pattern=USER_NAME)
    lifetime: float | None = Field(default=None, ge=1, le=1e10, description="Seconds until it expires")


class Token(BaseModel):
    """A new token, which is shown only once."""

    user: User
    token: str
