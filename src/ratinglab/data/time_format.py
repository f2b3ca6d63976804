"""How a data set spells its times. A model keeps it, so that no row depends on its batch."""

from dataclasses import dataclass

from ratinglab.data.stored import stored


@stored("time_format")
@dataclass(frozen=True)
class TimeFormat:
    """What one value cannot tell, and the rest of its data can."""

    day_first: bool | None = None  # of a date such as 01/02/2020; None if no date has told
    # What a number is: "seconds", "dates" (20200131, or a spreadsheet's 43861), or, under
    # "auto", a date where it spells one and seconds elsewhere.
    unit: str = "auto"


ANY_TIMES = TimeFormat()
