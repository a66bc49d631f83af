"""A study's `maps` block."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, field_validator

from overbank.config.base import Block

FieldMethod = Literal["auto", "outer_product", "subemulators", "reduced_basis"]
Line = Annotated[list[tuple[float, float]], Field(min_length=2, max_length=5000)]

# Only the rules that draw read these keys, so that an edit of one computes no statistic again.
TERRAIN_KEYS = ("terrain", "terrain_unit", "terrain_offset", "cell_size")
PROFILE_KEYS = ("profiles", "bank_search")
DRAWING_KEYS = {*TERRAIN_KEYS, *PROFILE_KEYS, "against"}
ENDS = ("low", "value", "high")


def map_name(variable: str, period: float | None, end: str = "value") -> str:
    """Of a layer or a raster, such as `depth_1000y` or `level_2p5y_high`."""
    years = f"_{round(period, 3):.7g}y".replace(".", "p") if period else ""
    return variable + years + ("" if end == "value" else f"_{end}")


class Maps(Block):
    depths: list[Annotated[float, Field(ge=0, le=1000)]] = Field(
        [0.1, 0.5, 1.0],
        min_length=1,
        max_length=20,
        description="The depths in metres whose probability of being passed is mapped.",
    )
    probabilities: list[Annotated[float, Field(ge=0.001, le=0.999)]] = Field(
        [0.05, 0.2, 0.5, 0.95, 0.99],
        min_length=1,
        max_length=20,
        description="The quantiles of depth to map, from 0.001 to 0.999.",
    )
    wet_depth: float = Field(
        0.01, ge=0, le=1, description="Water shallower than this, in metres, counts as dry ground."
    )
    method: FieldMethod = Field(
        "auto", description="How maps and series are emulated; `auto` lets cross-validation pick."
    )
    terrain: str | None = Field(
        None,
        description="A GeoTIFF or ESRI ASCII grid of the ground, on which the rasters of the "
        "return periods are drawn; by default they are drawn on the model's own bed.",
    )
    terrain_unit: Literal["m", "cm", "mm", "ft", "us-ft"] | None = Field(
        None, description="The unit of its heights; by default what the file states, or metres."
    )
    terrain_offset: float | None = Field(
        None, description="Metres to add to its heights, to bring them to the model's datum."
    )
    cell_size: PositiveFloat | None = Field(
        None,
        description="Of the rasters, in metres; by default that of the terrain or of the model's "
        "grid, or about half the side of the mesh's small triangles.",
    )
    profiles: dict[str, str | Line] = Field(
        {},
        max_length=100,
        description="Named lines along which `profiles.csv` gives the levels, from upstream to "
        "downstream. Each is a list of `[x, y]`, a table of `x` and `y`, or a GIS file.",
    )
    bank_search: PositiveFloat = Field(
        200, description="How far to each side of a profile its banks are sought, in metres."
    )
    against: str | None = Field(
        None,
        description="The study whose return-period maps are subtracted from this one's; by "
        "default the first that has some.",
    )

    @field_validator("profiles", mode="before")
    @classmethod
    def _named(cls, lines: Any) -> Any:
        """A list of lines is numbered from 1, and a file alone is a list of one."""
        lines = [lines] if isinstance(lines, str) else lines or {}
        if isinstance(lines, list):
            return {str(number): line for number, line in enumerate(lines, 1)}
        return lines

    @field_validator("depths", "probabilities")
    @classmethod
    def _in_order(cls, values: list[float]) -> list[float]:
        """Each one names a map, so it must be short and come once."""
        if any(abs(value - round(value, 3)) > 1e-9 for value in values):
            raise ValueError("give at most three decimals")
        return sorted({round(value, 3) + 0.0 for value in values})
