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
    """Those that --fail-on selects, themselves, or by a race that they group or prevent."""

    def categories(finding: Finding) -> set[str]:
        related = [other | {"kind": "race"} for other in finding.get("related", [])]
        own = {category_of(each) for each in [finding, *related]}
        return own | {"masked"} if finding.get("prevents") else own

    return [finding for finding in findings if categories(finding) & set(options.fail_on)]


def fails(fields: dict[str, Any], options: argparse.Namespace) -> bool:
    """Whether the report holds something that --fail-on selects, and that is not being accepted."""
    unchecked = "unchecked" in options.fail_on and fields["coverage"]["unchecked"]
    found = unchecked or failing(fields["findings"], options)
    return bool(found) and options.write_suppressions is None


def _unused_rules(fields: dict[str, Any], options: argparse.Namespace) -> list[str]:
    used = set(fields["used_suppressions"])
    sought = {"sync": fields["syncs_sought"], "masked": "masked" in options.fail_on}
    return [
        rule
        for rule in _native.suppression_rules(options.suppressions)
        if rule not in used and sought.get(rule.partition(":")[0], True)
    ]


def conclude(
    report: str, recordings: Sequence[Path], options: argparse.Namespace
) -> dict[str, Any]:
    """Add what only the whole run can tell, and write the files."""
    fields: dict[str, Any] = json.loads(report)
    fields["fail_on"] = options.fail_on
    if options.suppressions is not None:
        try:
            fields["unused_suppressions"] = _unused_rules(fields, options)
        except RuntimeError as error:  # the program has changed the file
            fields["problems"].append(str(error))
    coverage = fields["coverage"]
    checked = coverage["launches"] - coverage["launches_with_unknown_accesses"]
    if checked < options.min_launches:
        fields["problems"].append(
            f"{checked} launches were checked, but --min-launches is {options.min_launches}"
        )
    if options.write_suppressions is not None:
        fields["notes"].append(f"these findings are accepted in {options.write_suppressions}")
    if fields["problems"]:  # which makes the run an incomplete one
        fields = json.loads(_native.merge_reports(json.dumps(fields)))
    fields["problems"] += outputs.write_all(json.dumps(fields), recordings, options)
    return fields


def deliver(
    report: str, recordings: Sequence[Path], options: argparse.Namespace, journals: object = None
) -> int:
    """Print the summary, after the findings that no process of `journals` has printed."""
    fields = conclude(report, recordings, options)
    try:
        text = _native.format_report(json.dumps(fields), True, True, journals)
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        sys.stderr = None
    if fails(fields, options):
        return FINDING_STATUS
    has_lost_finding = journals is not None and _native.run_has_failed(journals)
    if has_lost_finding and options.write_suppressions is None:
        return FINDING_STATUS
    return FAILURE_STATUS if fields["problems"] else 0
