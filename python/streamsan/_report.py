from __future__ import annotations

import json
from typing import Any

from streamsan import _native

Finding = dict[str, Any]


def category_of(finding: Finding) -> str:
    """The name that --fail-on and suppressions select the finding by."""
    kind: str = finding["kind"]
    return (
        "possible" if kind in ("race", "mismatch") and finding["certainty"] != "certain" else kind
    )


class Report:
    """Findings and coverage, shaped as in the JSON report. `str()` gives the text report."""

    _result: _native.Report | None = None  # which check() fills in

    def __init__(self, text: str | None = None) -> None:
        """`text` is a JSON report."""
        self._text = text

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle holds the JSON."""
        text = self._json if self._result else self._text
        return vars(self) | {"_text": text, "_result": None}

    @property
    def _json(self) -> str:
        if self._result:
            return self._result.to_json()
        if self._text is None:
            raise RuntimeError("the report is ready once streamsan.check() has been left")
        return self._text

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self._json)
        return fields

    @property
    def findings(self) -> list[Finding]:
        return list(self.to_dict()["findings"])

    @property
    def races(self) -> list[Finding]:
        """The certain races among the findings."""
        return [finding for finding in self.findings if category_of(finding) == "race"]

    @property
    def mismatches(self) -> list[Finding]:
        """The certain mismatches between ranks among the findings."""
        return [finding for finding in self.findings if category_of(finding) == "mismatch"]

    @property
    def bad_accesses(self) -> list[Finding]:
        """Where a kernel on the virtual GPU touched memory that is not allocated."""
        return [finding for finding in self.findings if finding["kind"] == "bad-access"]

    @property
    def syncs(self) -> list[Finding]:
        """The lines that blocked the host, the costliest first, if syncs were sought."""
        return [finding for finding in self.findings if finding["kind"] == "sync"]

    @property
    def masked(self) -> list[Finding]:
        """The hidden syncs that keep a race away. A real GPU has them only if syncs were sought."""
        fields = self.to_dict()
        return [sync for sync in fields["findings"] + fields["masked"] if sync.get("prevents")]

    @property
    def unchecked(self) -> list[dict[str, Any]]:
        """The work that was seen but could not be checked."""
        return list(self.coverage["unchecked"])

    @property
    def coverage(self) -> dict[str, Any]:
        return dict(self.to_dict()["coverage"])

    def __str__(self) -> str:
        result = self._result or _native.Report.from_json(self._json)
        return (result.format_findings() + result.format_summary()).rstrip()

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        """What a notebook shows."""
        printer.text(str(self) if self._result or self._text else repr(self))
