"""`app_process`, for one class only: uiautomator2's server, as its `u2.jar` behaves."""

import asyncio
import json
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import BaseServer
from threading import Thread
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pydantic import JsonValue

from devices.virtual.programs.options import number
from devices.virtual.system import input_dispatcher
from devices.virtual.system.android import Android
from devices.virtual.system.files import File
from devices.virtual.system.input_dispatcher import DIALOG_BUTTON, KEYS, NO_PERMISSION
from devices.virtual.system.process import Exit, Process, Task, Wait
from devices.virtual.system.screen import HEIGHT_PX, WIDTH_PX, Widget

SERVER_CLASS = "com.wetest.uia2.Main"
SERVER_PORT = 9008
ALREADY_REGISTERED = (
    "java.lang.IllegalStateException: UiAutomationService android.accessibilityservice."
    "IAccessibilityServiceClient$Stub$Proxy@5deffd5already registered!"
)
_TEMPORARY_FOLDER = "/data/local/tmp/u2"
_CLICK_MS = 100
_XML_HEAD = "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>\r\n"
_ACTIONS = ("click", "pressKeyCode", "pasteClipboard")
_METHODS = (*_ACTIONS, "deviceInfo", "dumpWindowHierarchy", "getClipboard", "setClipboard")


def app_process(process: Process) -> Task:
    jar = process.android.files.peek(process.environment.get("CLASSPATH", ""), process.uid)
    match process.arguments:
        case [_, name, "-p", port] if name == SERVER_CLASS and isinstance(jar, File):
            return serve(process, number(process, port))
    raise Exit("Aborted", 134)


def hold_ui_automation(process: Process) -> Task:
    """Is the phone's one UiAutomation client until it is ended."""
    android = process.android
    android.ui_automation_client = process
    try:
        yield Wait()
    finally:
        android.ui_automation_client = None
    return 0


def serve(process: Process, port: int = SERVER_PORT) -> Task:
    android, listeners = process.android, process.android.network.listeners
    process.write("[server] INFO: [UiAutomator2Server] Starting Server\n")
    if android.ui_automation_client:
        raise Exit(ALREADY_REGISTERED)
    android.files.make_folders(_TEMPORARY_FOLDER, process.uid)
    listeners[port] = _Server(process).accept
    if any(it.lets_in("wlan0", port) for it in android.network.firewalls.values()):
        android.network.exposed_ports.add(port)
    try:
        return (yield from hold_ui_automation(process))
    finally:
        del listeners[port]


class _Server(BaseServer):
    def __init__(self, process: Process) -> None:
        super().__init__(("", 0), _Handler)
        self._process = process

    def accept(self) -> socket.socket:
        self._phone_loop = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        Thread(target=self._answer, args=[ours], daemon=True).start()
        return theirs

    def call(self, body: str) -> dict[str, JsonValue]:
        async def on_phone() -> dict[str, JsonValue]:
            # The real server logs every request whole, with any text that it is to paste.
            logged = f"URI: /jsonrpc/0, Method: POST, params, {{}}, files: {{postData={body}}}"
            self._process.android.write_log(
                self._process.pid, "D", "UIAutomatorStub", logged, "main"
            )
            call = json.loads(body)
            answer = _call(self._process, call["method"], call["params"] or [])
            return {"jsonrpc": "2.0", "id": call["id"], **answer}

        return asyncio.run_coroutine_threadsafe(on_phone(), self._phone_loop).result()

    def _answer(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            self.finish_request(connection, ("", 0))


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        if self.path == "/ping":
            self._reply(b"pong")
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/jsonrpc/0":
            self._reply(json.dumps(self.server.call(body)).encode())
        else:
            self.send_error(404)

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests off the host's stderr."""

    def _reply(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _call(process: Process, method: str, parameters: list[JsonValue]) -> dict[str, JsonValue]:
    if method not in _METHODS:
        return {"error": {"code": -32601, "message": "method not found"}}
    if method in _ACTIONS and not input_dispatcher.may_inject(process.android, process.uid):
        thrown = NO_PERMISSION.partition(":")[0]
        return {"error": {"code": -32001, "message": thrown, "data": NO_PERMISSION}}
    try:
        return {"result": _result(process, method, parameters)}
    except _WrongParameters:
        return {"error": {"code": -32602, "message": "method parameters invalid"}}


class _WrongParameters(Exception):
    pass


def _result(process: Process, method: str, parameters: list[JsonValue]) -> JsonValue:
    android, screen = process.android, process.android.screen
    match method, parameters:
        case "dumpWindowHierarchy", [bool(), int()]:
            return _hierarchy(android)
        case "deviceInfo", []:
            return _device_info(android)
        case "click", [int(x), int(y)]:
            if is_on_screen := x >= 0 and y >= 0:
                input_dispatcher.drag(android, (x, y), (x, y), _CLICK_MS)
            return is_on_screen
        case "pressKeyCode", [int(code)]:
            input_dispatcher.press(android, KEYS.get(code, ""))
            return True
        case "getClipboard", []:
            return screen.clipboard
        case "setClipboard", [str() | None, str(text)]:
            screen.clipboard = text
            android.write_log(process.pid, "I", "uidumper", f"clipboard changes to:{text}", "main")
        case "pasteClipboard", []:
            input_dispatcher.press(android, "V", screen.clipboard or "")
        case _:
            raise _WrongParameters
    return None


def _rotation(android: Android) -> int:
    """The virtual app is locked to portrait, whatever `user_rotation` says."""
    return 0 if android.screen.front_package else int(android.settings["system"]["user_rotation"])


def _device_info(android: Android) -> dict[str, JsonValue]:
    rotation = _rotation(android)
    width, height = (HEIGHT_PX, WIDTH_PX) if rotation % 2 else (WIDTH_PX, HEIGHT_PX)
    return {
        "displayWidth": width,
        "displayHeight": height,
        "displayRotation": rotation,
        "screenOn": android.screen.awake,
        "sdkInt": android.model.sdk,
    }


def _hierarchy(android: Android) -> str:
    screen, window = android.screen, input_dispatcher.front_window(android)
    package, widgets = "com.android.launcher3", []
    if window:
        package, widgets = screen.front_package, window.dump()
    elif screen.dialog:
        title = Widget("TextView", screen.dialog, bounds=(120, 960, 960, 1200))
        package, widgets = "android", [title, DIALOG_BUTTON]
    root = Element("hierarchy", rotation=str(_rotation(android)))
    frame = _add_node(root, Widget("FrameLayout"), package)
    for widget in widgets:
        _add_node(frame, widget, package)
    indent(root)
    return _XML_HEAD + tostring(root, encoding="unicode")


def _add_node(parent: Element, widget: Widget, package: str) -> Element:
    takes_input = widget.kind in ("Button", "EditText")
    states = {
        "checkable": False,
        "checked": False,
        "clickable": takes_input,
        "enabled": True,
        "focusable": takes_input,
        "focused": widget.focused,
        "scrollable": False,
        "long-clickable": widget.kind == "EditText",
        "password": widget.password,
        "selected": False,
        "visible-to-user": True,
    }
    attributes = {
        "index": str(len(parent)),
        "text": widget.text,
        "resource-id": widget.id and f"{package}:id/{widget.id}",
        "class": f"android.widget.{widget.kind}",
        "package": package,
        "content-desc": "",
        **{name: str(value).lower() for name, value in states.items()},
        "bounds": "[{},{}][{},{}]".format(*widget.bounds),
        "drawing-order": str(len(parent) + 1),
        "hint": widget.hint,
    }
    return SubElement(parent, "node", attributes)
