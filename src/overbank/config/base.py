"""What every block of the config shares."""

from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from overbank.errors import nearest


class Block(BaseModel):
    """A block of the config. Validators raise ValueError with the cure; the key is added later."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_mistyped_keys(cls, data: Any) -> Any:
        if data is None:
            return {}
        for key, value in data.items() if isinstance(data, dict) else ():
            if key.isdigit() and value is None:
                raise ValueError(
                    f"the comma before {key} ends the value. Write decimals with a point, and "
                    "no mark between thousands."
                )
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key:.60}'. {nearest(key, cls.model_fields)}")
            kind = cls.model_fields[key].annotation
            if isinstance(value, bool) and bool not in (kind, *get_args(kind)):  # true is not 1
                raise ValueError(
                    f"`{key}` is no switch: give it a value other than {str(value).lower()}; "
                    "config/README.md describes each key."
                )
        return data

    @field_validator("law", "copula", "statistic", mode="before", check_fields=False)
    @classmethod
    def _in_any_letter_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word
