"""`app_process`, for one class only: enough of uiautomator2's server to tap a dialog away."""

import json
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import BaseServer
from threading import Thread
from xml.etree.ElementTree import Element, SubElement, tostring

from devices.virtual.programs.options import number
from devices.virtual.system.files import File
from devices.virtual.system.process import Exit, Process, Task, Wait
from devices.virtual.system.screen import HEIGHT_PX, WIDTH_PX, Screen

SERVER_CLASS = "com.wetest.uia2.Main"
SERVER_PORT = 9008
ALREADY_REGISTERED = (
    "java.lang.IllegalStateException: UiAutomationService android.accessibilityservice."
    "IAccessibilityServiceClient$Stub$Proxy@5deffd5already registered!"
)
_BUTTON = (720, 1280, 960, 1400)  # Left, top, right and bottom.


def app_process(process: Process) -> Task:
    jar = process.android.files.peek(process.environment.get("CLASSPATH", ""), process.uid)
    match process.arguments:
        case [_, name, "-p", port] if name == SERVER_CLASS and isinstance(jar, File):
            return serve(process, number(process, port))
    raise Exit("Aborted", 134)


def serve(process: Process, port: int = SERVER_PORT) -> Task:
    android, listeners = process.android, process.android.network.listeners
    process.write("[server] INFO: [UiAutomator2Server] Starting Server\n")
    if android.ui_automation_client:
        raise Exit(ALREADY_REGISTERED)
    android.ui_automation_client = process
    listeners[port] = _Server(android.screen).accept
    try:
        yield Wait()
    finally:
        android.ui_automation_client = None
        del listeners[port]
    return 0


class _Server(BaseServer):
    def __init__(self, screen: Screen) -> None:
        super().__init__(("", 0), _Handler)
        self.screen = screen

    def accept(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        Thread(target=self._answer, args=[ours], daemon=True).start()
        return theirs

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
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = _call(self.server.screen, call["method"], call["params"])
        self._reply(json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests off the host's stderr."""

    def _reply(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _call(screen: Screen, method: str, parameters: list[int]) -> dict[str, object]:
    match method, parameters:
        case "dumpWindowHierarchy", _:
            return {"result": _hierarchy(screen)}
        case "click", [x, y]:
            left, top, right, bottom = _BUTTON
            if left <= x < right and top <= y < bottom:
                screen.dialog = ""
            return {"result": True}
    return {"error": {"code": -32601, "message": "method not found"}}


def _hierarchy(screen: Screen) -> str:
    package = "android" if screen.dialog else screen.front_package or "com.android.launcher3"

    def add(parent: Element, widget: str, text: str, bounds: tuple[int, ...]) -> Element:
        attributes = {
            "index": str(len(parent)),
            "text": text,
            "resource-id": "android:id/button1" if widget == "Button" else "",
            "class": f"android.widget.{widget}",
            "package": package,
            "clickable": "true" if widget == "Button" else "false",
            "bounds": "[{},{}][{},{}]".format(*bounds),
        }
        return SubElement(parent, "node", attributes)

    root = Element("hierarchy", rotation="0")
    window = add(root, "FrameLayout", "", (0, 0, WIDTH_PX, HEIGHT_PX))
    if screen.dialog:
        add(window, "TextView", screen.dialog, (120, 960, 960, 1200))
        add(window, "Button", "Got it", _BUTTON)
    return tostring(root, encoding="unicode")
