"""The numbers that SPSS, Stata and SAS show as dates, by their display formats.

pyreadstat would convert them, but it gives up on the whole file at one impossible date, takes the
seconds of DTDATE for days, and cuts a duration down to a time of day.

Stata's weeks, months, quarters and half-years are not converted, and stay counts since 1960.
"""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

_SPSS_START, _SAS_AND_STATA_START = datetime(1582, 10, 14), datetime(1960, 1, 1)
_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)
_WIDTH = r"\d*\.?\d*"


class Clock(NamedTuple):
    start: datetime
    unit: timedelta
    has_time: bool

    def moment(self, number: float) -> datetime | None:
        """None if it is not in the years 1 to 9999."""
        try:
            elapsed = number * self.unit
            return self.start + (elapsed if self.has_time else timedelta(elapsed.days))
        except (OverflowError, ValueError):
            return None


# Formats of durations and of times of day are left out, so that those stay numbers of seconds.
_CLOCKS = {
    "SPSS": {
        f"([AEJS]?DATE|MOYR|QYR|WKYR){_WIDTH}": Clock(_SPSS_START, _SECOND, has_time=False),
        f"(DATETIME|YMDHMS){_WIDTH}": Clock(_SPSS_START, _SECOND, has_time=True),
    },
    "Stata": {
        "%-?t?d.*": Clock(_SAS_AND_STATA_START, _DAY, has_time=False),
        "%-?t[cC].*": Clock(_SAS_AND_STATA_START, _SECOND / 1000, has_time=True),
    },
    "SAS": {
        "(DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(WEEK|WORD)DAT[EX]|MONYY|YYMON|(B|E|IS)8601DA)"
        + _WIDTH: Clock(_SAS_AND_STATA_START, _DAY, has_time=False),
        "(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX)|(B|E|IS)8601D[TN])" + _WIDTH: Clock(
            _SAS_AND_STATA_START, _SECOND, has_time=True
        ),
    },
}


def clock_of(program: str, display_format: str | None) -> Clock | None:
    """None if the format is not that of a date."""
    for pattern, clock in _CLOCKS[program].items():
        if re.fullmatch(pattern, display_format or ""):
            return clock
    return None
