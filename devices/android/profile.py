"""Reads what a phone is: its model, its Android, its CPU clusters and its kind of root."""

from devices.android.controls.clocks import read_cpu_policies
from devices.android.phone import Phone
from devices.protocol.faults import LabFault
from devices.protocol.messages import AGENT_REVISION, Cluster, Profile

# The emulator sets one of the first two; Cuttlefish, like our virtual phones, sets the third.
_VIRTUAL_PROPERTIES = ("ro.kernel.qemu", "ro.boot.qemu", "ro.hardware.virtual_device")
_PROPERTIES = (
    "sys.boot_completed",
    "ro.product.model",
    "ro.build.version.release",
    "ro.build.version.sdk",
    "ro.build.fingerprint",
    "ro.product.cpu.abilist",
    *_VIRTUAL_PROPERTIES,
)


def read_profile(phone: Phone) -> Profile:
    values = phone.outputs([f"getprop {name}" for name in _PROPERTIES])
    booted, model, android, sdk, fingerprint, abis, *virtual_marks = values
    if booted != "1" or not sdk.isdecimal():
        raise LabFault(f"{phone.serial} has not finished booting. Wait a moment.")
    return Profile(
        model=model,
        android=android,
        sdk=int(sdk),
        fingerprint=fingerprint,
        abis=tuple(abis.split(",")),
        root=phone.root,
        virtual="1" in virtual_marks,
        clusters=tuple(
            Cluster(cpus=policy.cpus, max_khz=policy.max_khz)
            for policy in read_cpu_policies(phone)
            if policy.max_khz
        ),
        agent_revision=AGENT_REVISION,
        runs_journeys=True,
    )
