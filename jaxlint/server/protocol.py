"""The messages of the language server protocol, and what each leads to."""

import asyncio
import os
from dataclasses import replace
from functools import partial
from typing import NoReturn
from urllib.parse import quote

from lsprotocol import types as lsp
from pygls import uris
from pygls.lsp.server import LanguageServer

from jaxlint import __version__, catalogue
from jaxlint.config import Overrides
from jaxlint.engine.cache import Cache
from jaxlint.report.words import printable
from jaxlint.server.documents import Document
from jaxlint.server.linting import Linting, Outcome
from jaxlint.server.views import View, overlap

_WATCHED = "**/{*.py,*.ipynb,*.yaml,*.yml,pyproject.toml,.gitignore}"


def serve(overrides: Overrides, cache: Cache) -> NoReturn:
    # pygls would apply partial changes to lines that it has also split at form feeds.
    server = LanguageServer("jaxlint", __version__, lsp.TextDocumentSyncKind.Full)
    editor = _Editor(server, replace(overrides, force_exclude=True), cache)
    actions = lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix])
    server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, actions)(partial(editor.code_actions))
    for method, handler in (
        (lsp.INITIALIZE, editor.initialize),
        (lsp.INITIALIZED, editor.watch_files),
        (lsp.TEXT_DOCUMENT_DID_OPEN, editor.changed),
        (lsp.TEXT_DOCUMENT_DID_CHANGE, editor.changed),
        (lsp.TEXT_DOCUMENT_DID_CLOSE, editor.closed),
        (lsp.TEXT_DOCUMENT_DID_SAVE, editor.start_over),
        (lsp.WORKSPACE_DID_CHANGE_CONFIGURATION, editor.start_over),
        (lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, editor.start_over),
        (lsp.TEXT_DOCUMENT_HOVER, editor.hover),
    ):
        # pygls sets attributes on a handler, which a bound method does not allow.
        server.feature(method)(partial(handler))
    server.start_io()
    # The usual way out would flush the closed output, and abort if a lint is inside the parser.
    os._exit(0)


def _path(uri: str) -> str:
    """Text that is in no file gets a path in no project."""
    path = uris.to_fs_path(uri) if uri.startswith("file:") else None
    path = os.path.abspath(path or os.path.join(os.sep, "unsaved", quote(uri, safe="")))
    # An editor that opens a notebook as Python sends its cells joined.
    return f"{path}.py" if path.lower().endswith(".ipynb") else path


class _Editor:
    def __init__(self, server: LanguageServer, overrides: Overrides, cache: Cache) -> None:
        self._server = server
        self._documents: dict[str, Document] = {}
        """By path, the last edited last."""
        self._told: set[str] = set()
        self._linting = Linting(
            overrides, cache, lambda outcome: self._loop.call_soon_threadsafe(self._show, outcome)
        )

    def initialize(self, _: object) -> None:
        self._loop = asyncio.get_running_loop()

    def watch_files(self, _: object) -> None:
        workspace = self._server.client_capabilities.workspace
        watching = workspace.did_change_watched_files if workspace else None
        if watching and watching.dynamic_registration:
            files = lsp.DidChangeWatchedFilesRegistrationOptions([lsp.FileSystemWatcher(_WATCHED)])
            wish = lsp.Registration("files", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, files)
            self._server.client_register_capability(lsp.RegistrationParams([wish]))

    def changed(
        self, params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams
    ) -> None:
        uri, version = params.text_document.uri, params.text_document.version
        path, opened = _path(uri), self._server.workspace.get_text_document(uri)
        if path.endswith(".py") or opened.language_id == "python":
            document = self._documents.pop(path, None) or Document(uri, "", version)
            document.text, document.version = opened.source, version
            self._documents[path] = document
        self.start_over()

    def closed(self, params: lsp.DidCloseTextDocumentParams) -> None:
        if document := self._documents.pop(_path(params.text_document.uri), None):
            document.shown, document.view = [], None
            document.is_settled.set()
            self._publish(document)
        self.start_over()

    def start_over(self, _: object = None) -> None:
        for document in self._documents.values():
            document.is_settled.clear()
        self._linting.start_over({path: one.text for path, one in self._documents.items()})

    def _show(self, outcome: Outcome) -> None:
        if outcome.turn != self._linting.turn:
            return
        document, codec = self._documents[outcome.path], self._server.workspace.position_codec
        view = View(document.uri, outcome.path, document.text, outcome.result, codec)
        if outcome.is_final:
            document.settle(view)
            self._tell(outcome.result.notes)
        if outcome.is_final or document.preview(view):
            self._publish(document)

    def _tell(self, notes: list[str]) -> None:
        """Why findings may be missing. Each note is shown only once."""
        for note in sorted(set(notes) - self._told):
            self._told.add(note)
            message = f"jaxlint: {printable(note)}"
            self._server.window_show_message(
                lsp.ShowMessageParams(lsp.MessageType.Warning, message)
            )

    def _publish(self, document: Document) -> None:
        params = lsp.PublishDiagnosticsParams(document.uri, document.shown, document.version)
        self._server.text_document_publish_diagnostics(params)

    async def code_actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        """A fix waits for the whole project, and never comes for a text that has changed since."""
        document = self._documents.get(_path(params.text_document.uri))
        if document is None:
            return []
        version = document.version
        while not document.is_settled.is_set():
            await document.is_settled.wait()
        is_current = document.version == version
        return list(document.view.actions(params.range)) if document.view and is_current else []

    def hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        document = self._documents.get(_path(params.text_document.uri))
        here = lsp.Range(params.position, params.position)
        found = [one for one in (document.shown if document else ()) if overlap(one.range, here)]
        pages = "\n".join(map(catalogue.explain, sorted({str(one.code) for one in found})))
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, pages)) if found else None
