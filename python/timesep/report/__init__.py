"""What a user takes away from a separation: tables, a summary, an HTML report and PAMGuard's offline events."""

from timesep.report._corrections import read_corrections
from timesep.report._offline_events import write_pamguard
from timesep.report._page import write_html
from timesep.report._summary import summary
from timesep.report._tables import counts, doubtful, labelled, trains

__all__ = ["counts", "doubtful", "labelled", "read_corrections", "summary", "trains", "write_html", "write_pamguard"]
