"""Reads a project's secrets on an agent's host.

They are not taken from the agent's environment, which the flows of every project would share.
"""

from pathlib import Path

from analysis.errors import BadInput
from analysis.formats.text import decode
from analysis.formats.toml import parse_toml
from devices.journeys.secrets import SECRET_PREFIX, SECRETS_FILE, secrets_in
from devices.protocol.faults import HostFault


def read_project_secrets(home: Path, project: str) -> dict[str, str]:
    """Returns those in the table that has exactly the project's name."""
    path = home / SECRETS_FILE
    try:
        table = parse_toml(decode(path.read_bytes(), SECRETS_FILE), SECRETS_FILE).get(project, {})
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise HostFault(f"The agent cannot read its {SECRETS_FILE}: {error.strerror}.") from None
    except BadInput:  # Its message may quote a part of another project's table.
        table = None
    if not isinstance(table, dict) or not all(isinstance(it, str) for it in table.values()):
        raise HostFault(
            f"The agent's {SECRETS_FILE} is not valid. Write `[PROJECT]`, and under it "
            "`NAME = 'value'` for each secret."
        )
    return secrets_in(
        {SECRET_PREFIX + name.removeprefix(SECRET_PREFIX): it for name, it in table.items()}
    )
