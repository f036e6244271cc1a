import pytest

from devices.agent.diagnostics.transcript import write_transcript
from devices.android.adb import Exchange, Output
from tests.replay import replay


def written(tmp_path, request, stdout):
    exchanges = [
        Exchange("getprop ro.serialno", Output(0, b"R5C.T99\n", "")),
        Exchange(request, Output(0, stdout.encode(), stdout)),
    ]
    write_transcript(tmp_path / "transcript", "192.0.2.7:5555", exchanges, [])
    return replay(tmp_path / "transcript")[1].run(request)


@pytest.mark.parametrize(
    ("printed", "kept"),
    [
        ("adb-R5C.T99-x at 192.0.2.7:5555", "adb-SERIAL-x at SERIAL"),
        (
            ' User "A "B"" (id=0, flags=0x13) (current)',
            ' User "REMOVED" (id=0, flags=0x13) (current)',
        ),
        ("UserInfo{150:Some one:10021030} running", "UserInfo{150:REMOVED:10021030} running"),
        ("Account {name=+1555, type=a.b}", "Account {name=REMOVED, type=a.b}"),
        ("for some.one+x@example.co.uk now", "for REMOVED now"),
        ('ident=[{wifiNetworkKey="H[o]me"wpa2}] uid=7', "ident=[REMOVED] uid=7"),
        ("ether 02:00:5e:10:00:ff up", "ether REMOVED up"),
        ("  [SS][BattInfo]QrData efsValue: GH43+X", "  [SS][BattInfo]QrData efsValue: REMOVED"),
        ("  mBatterySerialNumber: 1A2B", "  mBatterySerialNumber: REMOVED"),
    ],
)
def test_what_names_a_phone_or_its_owner_is_removed(tmp_path, printed, kept):
    output = written(tmp_path, "dumpsys any", printed)
    assert (output.text, output.errors) == (kept, kept)


def test_other_output_comes_back_whole_and_byte_for_byte(tmp_path):
    printed = "android.hardware.thermal@2.0-service.qti\r\n\n  level: 80 \n" + "é 1\n" * 5000
    assert written(tmp_path, "dumpsys any", printed).raw == printed.encode()


def test_of_the_log_only_what_concerns_the_probe_app_is_kept(tmp_path):
    ours = "01-02 03:04:05.678  8  8 I ActivityManager: Start proc com.github.uiautomator\n"
    other = "01-02 03:04:05.678  9  9 D Chat: see you at the station\n"
    assert written(tmp_path, "logcat -t 9", other + ours).text == f"[lines removed: 1]\n{ours}"
