"""Reports: single HTML files that need no network."""

from plantloop.results.report.page import write_page
from plantloop.results.report.run import write_report

__all__ = ["write_page", "write_report"]
