"""The way of one commit with the server left out: the agent measures, the analysis decides."""

from pathlib import Path

from analysis.errors import BadInput
from analysis.reports.files import EVIDENCE_FOLDER
from analysis.stats.comparison import Comparison, Failure, FailureKind
from analysis.stats.samples import Measurements
from analysis.stats.verdicts import compare, identical_sides
from devices.agent.attempt import Attempt, fault_of
from devices.agent.evidence import Evidence
from devices.agent.safety import Safety
from devices.faults import JobFault, LabFault, Stopped, Unavailable
from devices.home import pacegate_home
from lab.job_inputs import JobOptions, job_inputs
from lab.phone_options import chosen_phone
from lab.presenting import prepare_out
from lab.terminal import progress_bar


def judge_locally(
    options: JobOptions, serial: str | None, out: Path, safety: Safety
) -> tuple[Comparison, Measurements]:
    with job_inputs(options) as inputs:
        work = inputs.work
        if work.before == work.after and not options.wants_aa_check:
            return identical_sides(work.policy), Measurements()
        try:
            with chosen_phone(serial) as phone, progress_bar() as show:
                prepare_out(out)
                evidence = Evidence(out / EVIDENCE_FOLDER)
                attempt = Attempt(
                    phone, work, inputs.files, evidence, pacegate_home(), safety, show
                )
                result = attempt.run()
        except (Unavailable, JobFault) as refusal:
            raise BadInput(str(refusal)) from None
        except (LabFault, Stopped, OSError) as error:
            failure = Failure(kind=FailureKind.LAB, message=fault_of(error).message)
            return compare(Measurements(), work.policy, failures=[failure]), Measurements()
    conditions = [result.conditions] if result.conditions else []
    comparison = compare(
        result.measurements, work.policy, failures=result.failures, conditions=conditions
    )
    return comparison, result.measurements
