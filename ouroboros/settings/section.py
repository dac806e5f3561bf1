from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """One table of the settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
