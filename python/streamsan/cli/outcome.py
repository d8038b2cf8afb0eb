"""What a whole run's report means."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from streamsan import _native
from streamsan._report import Finding, category_of
from streamsan.cli import outputs

FINDING_STATUS = 66
FAILURE_STATUS = 2


def failing(findings: list[Finding], options: argparse.Namespace) -> list[Finding]:
    """Those that --fail-on selects, themselves or by a race in their group."""

    def categories(finding: Finding) -> set[str]:
        related = [other | {"kind": "race"} for other in finding.get("related", [])]
        return {category_of(each) for each in [finding, *related]}

    return [finding for finding in findings if categories(finding) & set(options.fail_on)]


def conclude(
    report: str, recordings: Sequence[Path], options: argparse.Namespace
) -> dict[str, Any]:
    """Add what only the whole run can tell, and write the files."""
    fields: dict[str, Any] = json.loads(report)
    if options.suppressions is not None:
        fields["unused_suppressions"] = [
            rule
            for rule in _native.suppression_rules(options.suppressions)
            if rule not in fields["used_suppressions"]
            and (fields["syncs_sought"] or not rule.startswith("sync:"))
        ]
    coverage = fields["coverage"]
    checked = coverage["launches"] - coverage["launches_with_unknown_accesses"]
    if checked < options.min_launches:
        fields["problems"].append(
            f"{checked} launches were checked, but --min-launches is {options.min_launches}"
        )
    if options.write_suppressions is not None:
        fields["notes"].append(f"these findings are accepted in {options.write_suppressions}")
    fields["problems"] += outputs.write_all(json.dumps(fields), recordings, options)
    return fields


def deliver(
    report: str, recordings: Sequence[Path], options: argparse.Namespace, *, with_findings: bool
) -> int:
    fields = conclude(report, recordings, options)
    try:
        print(
            _native.format_report(json.dumps(fields), with_findings, True),
            end="",
            file=sys.stderr,
            flush=True,
        )
    except BrokenPipeError:
        sys.stderr = None
    if failing(fields["findings"], options) and options.write_suppressions is None:
        return FINDING_STATUS
    return FAILURE_STATUS if fields["problems"] else 0
