"""What every block of the config shares."""

from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from overbank.errors import nearest


class Block(BaseModel):
    """A block of the config. Validators raise ValueError with the cure; the key is added later."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if data is None:
            return {}
        for key in data if isinstance(data, dict) else ():
            if isinstance(key, int) and data[key] is None:
                raise ValueError(
                    f"the comma before {key} ends the value. Write decimals with a point."
                )
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {nearest(str(key), cls.model_fields)}")
        return data

    @field_validator("law", "copula", "statistic", mode="before", check_fields=False)
    @classmethod
    def _in_any_letter_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word
