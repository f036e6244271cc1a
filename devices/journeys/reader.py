"""Reads a flow with its sub-flows, and lists whatever in them cannot be run."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from rapidfuzz import fuzz, process

from analysis.errors import BadInput
from analysis.fingerprints import fingerprint
from analysis.limits import MAX_FLOW_CHARS, MAX_FLOW_DEPTH, MAX_FLOW_FILES, MAX_FLOW_VALUES
from analysis.values import Value
from devices.journeys import model
from devices.journeys.commands import (
    COMMANDS,
    REFUSED_COMMANDS,
    CommandKeys,
    CommandReading,
    shown_key,
)
from devices.journeys.documents import Unreadable, YamlNode, read_documents
from devices.journeys.model import FlowCondition, FlowStep, MaestroFlow, RunFlow, SourceLine
from devices.journeys.scripts.syntax import parse_script_file, sole_variable
from devices.journeys.secrets import SECRET_NAME, SecretRedactor

ReadFile = Callable[[str], str]
"""Returns the text at a path within the suite's folder, or raises BadInput."""

BUILT_IN_VARIABLES = {"MAESTRO_SHARD_ID": "1", "MAESTRO_SHARD_INDEX": "0"}
_ALWAYS_SET = frozenset({"output", "maestro", "MAESTRO_FILENAME", *BUILT_IN_VARIABLES})
_GROUPS = ("runFlow", "repeat", "retry")
_HOOKS = ("onFlowStart", "onFlowComplete")
_OLD_NAMES = {"hide keyboard": "hideKeyboard"}
_NAME_CHARS = 80
_LIKELY_TYPO_SCORE = 75
_NOTHING = RunFlow(())


class FlowFiles(Value):
    """A flow and its sub-flows, as they travel with a job."""

    texts: dict[str, str]
    """By path within the suite's folder."""
    digest: str
    """Changes with what the flow does, and not with its comments, layout, name or tags."""


def read_flow(path: str, read: ReadFile) -> tuple[MaestroFlow, FlowFiles]:
    """Returns a flow and its files. Raises BadInput only if the file itself is no flow."""
    reader = _FlowReader(read)
    path = path_within("", path)
    app, body = reader.file(path, _Context())
    variables = {name: at for name, at in reader.needed.items() if name not in reader.assigned}
    variables.pop(sole_variable(app) or "", None)
    flow = MaestroFlow(path, app, body, tuple(dict.fromkeys(reader.unsupported)), variables)
    return flow, FlowFiles(texts=reader.texts, digest=fingerprint(reader.content))


def path_within(folder: str, name: str) -> str:
    """Returns a path from the suite's folder, for one that is relative to `folder` within it."""
    name = name.replace("\\", "/")
    path = posixpath.normpath(posixpath.join(folder, name))
    if re.match(r"\.\.(/|$)|/|[A-Za-z]:", path) or not name.isprintable():
        raise BadInput(
            f"{_one_line(name)} is outside the suite's folder. Give a relative path that stays "
            "within it, or move the suite up."
        )
    return path


class _TooLarge(BadInput):
    """Ends the reading, which would otherwise go on with the next command."""


@dataclass(frozen=True)
class _Context:
    files: tuple[str, ...] = ()
    """The file being read, after those that led to it."""
    app: str = ""
    defined: frozenset[str] = _ALWAYS_SET
    is_guarded: bool = False
    """Whether a script decides if it runs, which may be by testing that a variable is set."""
    depth: int = 0


class _FlowReader:
    def __init__(self, read: ReadFile) -> None:
        self._read = read
        self._documents: dict[str, tuple[YamlNode, YamlNode]] = {}
        self._names: Counter[str] = Counter()
        self._values = 0
        self._passwords = SecretRedactor()
        """Those written in the flow, which a later selector would put in a step's name."""
        self._last_target = ""
        self.texts: dict[str, str] = {}
        self.content: list[object] = []
        self.unsupported: list[model.Unsupported] = []
        self.needed: dict[str, SourceLine] = {}
        self.assigned: set[str] = set()

    def file(self, path: str, outer: _Context) -> tuple[str, RunFlow]:
        header, commands = self._documents.get(path) or self._load(path)
        self._count_values(path, header.size + commands.size)
        keys = CommandKeys(header, "appId", CommandReading(""))
        context = replace(outer, files=(*outer.files, path))
        env: list[tuple[str, str]] = []
        hooks: list[list[YamlNode]] = [[], []]
        key = "appId"
        try:
            context = replace(context, app=keys.template(key, must_be_set=False) or outer.app)
            context = self._define(keys.take(key := "env"), context, env)
            for at, key in enumerate(_HOOKS):
                hooks[at] = node.items(key) if (node := keys.take(key)) else []
            if node := keys.take(key := "androidWebViewHierarchy"):
                raise Unreadable("needs Chrome's DevTools, which are not supported.", node.line)
            if node := keys.take(key := "initFlow"):
                raise Unreadable("is gone from Maestro. Use `onFlowStart`.", node.line)
            if not context.app:
                key = "url" if keys.has("url") else "appId"
                raise Unreadable("names no Android app. Give the flow an `appId`.")
        except Unreadable as error:
            self._refuse(key, error, SourceLine(path, header.line))
        on_start, steps, on_complete = (
            self._steps(it, context) for it in (hooks[0], commands.items("commands"), hooks[1])
        )
        return context.app, RunFlow(steps, tuple(env), on_start, on_complete)

    def _count_values(self, path: str, count: int) -> None:
        self._values += count
        if self._values > MAX_FLOW_VALUES:
            raise _TooLarge(
                f"With {path}, the flow holds over {MAX_FLOW_VALUES:,} values. Use `repeat`."
            )

    def _text(self, path: str) -> str:
        if path in self.texts:
            return self.texts[path]
        self.texts[path] = text = self._read(path)
        if len(self.texts) > MAX_FLOW_FILES or sum(map(len, self.texts.values())) > MAX_FLOW_CHARS:
            raise _TooLarge(
                f"With {path}, the flow has over {MAX_FLOW_FILES} files or {MAX_FLOW_CHARS:,} "
                "characters. Split it into several journeys."
            )
        return text

    def _load(self, path: str) -> tuple[YamlNode, YamlNode]:
        documents = read_documents(self._text(path), path)
        if [type(it.value) for it in documents] != [dict, list]:
            line = documents[min(len(documents) - 1, 2)].line if documents else 1
            raise BadInput(
                f"{path}, line {line}: a flow is `appId: PACKAGE`, then one line of `---`, "
                "then a list of commands such as `- launchApp`."
            )
        header, commands = documents
        settings = header.table("appId")
        kept = [
            settings[it].plain() if it in settings else None for it in ("appId", "env", *_HOOKS)
        ]
        self.content.append([kept, commands.plain()])
        self._documents[path] = header, commands
        return header, commands

    def _define(
        self, node: YamlNode | None, context: _Context, env: list[tuple[str, str]]
    ) -> _Context:
        """Adds the variables of an `env` table to the list, and returns the context with them."""
        table = node.value if node and node.table("env") is not None else None
        for name, value in table.items() if isinstance(table, Mapping) else ():
            keys = CommandKeys(YamlNode(value.line, None), "env", CommandReading(context.app))
            env.append((name, "" if value.value is None else keys.checked(value, shown_key(name))))
            self._note_password(name, env[-1][1])
            self._note_variables(keys.reading, context, value.line)
            context = replace(context, defined=context.defined | {name})
        return context

    def _note_password(self, name: str, text: str) -> None:
        if SECRET_NAME.search(name) and "${" not in text:
            self._passwords.add(text)

    def _note_variables(self, reading: CommandReading, context: _Context, line: int) -> None:
        for script, must_be_set in reading.scripts:
            self.assigned.update(set(script.assigned()) - context.defined)
            for name in script.needed() if must_be_set and not context.is_guarded else ():
                if name not in context.defined:
                    self.needed.setdefault(name, SourceLine(context.files[-1], line))

    def _refuse(self, command: str, error: Unreadable, source: SourceLine) -> None:
        source = replace(source, line=error.line or source.line)
        self.unsupported.append(model.Unsupported(command, source, error.reason))

    def _steps(self, nodes: list[YamlNode], context: _Context) -> tuple[FlowStep, ...]:
        steps = []
        for node in nodes:
            source, command = SourceLine(context.files[-1], node.line), "?"
            try:
                command, value, extra = _split(node)
                if extra:
                    raise Unreadable(
                        f"has `{shown_key(extra[0])}` beside it. Indent its keys further, or "
                        "start another command with `- `."
                    )
                steps.append(self._step(command, value, source, context))
            except Unreadable as error:
                self._refuse(shown_key(command), error, source)
        return tuple(steps)

    def _step(self, command: str, node: YamlNode, at: SourceLine, context: _Context) -> FlowStep:
        keys = CommandKeys(node, command, reading := CommandReading(context.app))
        label = found.text("label") if (found := keys.take("label")) else ""
        reading.optional = keys.flag("optional")
        action: model.FlowAction
        if command in _GROUPS:
            action = self._group(command, keys, context)
        elif command in COMMANDS:
            action = COMMANDS[command](keys)
            keys.finish()
        elif command == "runScript":
            action = self._script(keys.shorthand("file"), context)
        else:
            raise Unreadable(REFUSED_COMMANDS.get(command) or _why_unknown(command))
        self._note_variables(reading, context, at.line)
        if isinstance(action, model.InputText):
            self._note_password(f"{self._last_target} {label}", action.text)
        self._last_target = reading.target or self._last_target
        target = self._passwords.hide(reading.target)
        name = self._unique(_one_line(label) or _one_line(f"{command} {target}"))
        return FlowStep(name, command, action, reading.optional, at)

    def _script(self, keys: CommandKeys, context: _Context) -> model.FlowAction:
        if (found := keys.condition("when")) is False:
            return _NOTHING
        condition = found if isinstance(found, FlowCondition) else None
        is_guarded = context.is_guarded or bool(condition and condition.true)
        env: list[tuple[str, str]] = []
        context = self._define(keys.take("env"), replace(context, is_guarded=is_guarded), env)
        file = keys.need("file")
        keys.finish()
        name = file.text("file")
        try:
            path = path_within(posixpath.dirname(context.files[-1]), name)
            script = parse_script_file(text := self._text(path))
        except _TooLarge:
            raise
        except BadInput as error:
            raise Unreadable(f"cannot read its script: {error}", file.line) from None
        except Unreadable as error:
            raise Unreadable(f"{error.reason} See {SourceLine(path, error.line or 1)}.") from None
        self._count_values(path, len(script.tokens))
        self.content.append(script.tokens)
        reading = CommandReading(context.app, scripts=[(script.body, True)])
        self._note_variables(
            reading, replace(context, defined=context.defined | script.declared), file.line
        )
        keys.reading.target = posixpath.basename(path)
        return model.RunScript(text, tuple(env), condition)

    def _unique(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else self._unique(f"{name} #{self._names[name]}")

    def _group(self, command: str, keys: CommandKeys, context: _Context) -> model.FlowAction:
        if context.depth >= MAX_FLOW_DEPTH:
            raise Unreadable(f"is nested over {MAX_FLOW_DEPTH} deep, the limit.")
        keys.shorthand("file")
        found = command == "retry" or keys.condition("while" if command == "repeat" else "when")
        if found is False:  # What only iOS runs need not be supported, nor even be there.
            return _NOTHING
        condition = found if isinstance(found, FlowCondition) else None
        is_guarded = context.is_guarded or bool(condition and condition.true)
        context = replace(context, is_guarded=is_guarded, depth=context.depth + 1)
        if command == "repeat":
            times, commands = keys.number("times"), keys.need("commands").items("commands")
            keys.finish()
            if times is None and condition is None:
                raise Unreadable("would never end. Give it `times` or `while`.")
            return model.Repeat(RunFlow(self._steps(commands, context)), times, condition)
        if command == "retry":
            retries = keys.number("maxRetries") or "1"
            return model.RetryFlow(self._body(keys, context), retries)
        return replace(self._body(keys, context), when=condition)

    def _body(self, keys: CommandKeys, context: _Context) -> RunFlow:
        env: list[tuple[str, str]] = []
        context = self._define(keys.take("env"), context, env)
        file, commands = keys.take("file"), keys.take("commands")
        keys.finish()
        if commands and not file:
            return RunFlow(self._steps(commands.items("commands"), context), tuple(env))
        if commands or not file:
            raise Unreadable("needs either `file` or `commands`.")
        try:
            path = path_within(posixpath.dirname(context.files[-1]), file.text("file"))
            if path in context.files:
                raise Unreadable(f"runs {path} from within itself.", file.line)
            _, body = self.file(path, context)
        except _TooLarge:
            raise
        except BadInput as error:
            raise Unreadable(f"cannot read its sub-flow: {error}", file.line) from None
        keys.reading.target = posixpath.basename(path)
        return replace(body, env=(*env, *body.env))


def _split(node: YamlNode) -> tuple[str, YamlNode, list[str]]:
    """Returns a command's name, its value, and any other keys beside it."""
    if isinstance(node.value, str):
        return _OLD_NAMES.get(node.value, node.value), YamlNode(node.line, None), []
    if not (isinstance(node.value, dict) and node.value):
        raise Unreadable("is not a command. Write one after the `- `, or remove the line.")
    (command, value), *others = node.value.items()
    if command == "action" and isinstance(value.value, str) and not others:
        return _split(value)
    return command, value, [key for key, _ in others]


def _why_unknown(command: str) -> str:
    known = [*COMMANDS, *_GROUPS, "runScript"]
    if shown_key(command) in known:
        return "needs a colon and a space after its name."
    nearest = process.extractOne(
        command, known, scorer=fuzz.ratio, processor=str.lower, score_cutoff=_LIKELY_TYPO_SCORE
    )
    return "is not a known command." + (f" Did you mean `{nearest[0]}`?" if nearest else "")


def _one_line(text: str) -> str:
    words = "".join(it if it.isprintable() else " " for it in text[: 4 * _NAME_CHARS]).split()
    return " ".join(words)[:_NAME_CHARS].rstrip()
