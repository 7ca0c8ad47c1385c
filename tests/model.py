"""A scripted model on loopback: the only thing that the tests fake."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    name: str
    arguments: dict = field(default_factory=dict)
    namespace: str = ""  # in the Responses protocol only


@dataclass
class Script:
    """A call of `exec`, from which a model in Codex's code mode calls other tools."""

    code: str


class Model:
    """Answers each request that carries tools with the next step, and any other with text.

    A step is a text, a Call, a Script, or a function from the request to one of those.
    """

    def __init__(self, *steps):
        self.steps = list(steps)
        self.requests = []  # those that carried tools
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                answer = next((PROTOCOLS[end] for end in PROTOCOLS if end in self.path), None)
                if answer is None:
                    return self.send_error(404)
                kind, body = answer(request, model._next(request), len(model.requests))
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body.encode())))
                self.end_headers()
                return self.wfile.write(body.encode())

            def do_GET(self):
                self.send_error(426)  # Codex then gives up on a WebSocket at once

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def _next(self, request):
        if not tools_in(request):
            return "A summary."
        self.requests.append(request)
        step = self.steps.pop(0) if self.steps else "Done."
        return step(request) if callable(step) else step


def tools_in(request):
    """In Codex's code mode, the tools are an item of the input."""
    items = [item for item in request.get("input", ()) if isinstance(item, dict)]
    added = [t for item in items if item.get("type") == "additional_tools" for t in item["tools"]]
    return (request.get("tools") or []) + added


def tool_names(request):
    """Gemini and the Responses protocol list tools in groups."""
    groups = [t.get("functionDeclarations") or t.get("tools") or [t] for t in tools_in(request)]
    return [
        tool.get("function", tool).get("name", tool.get("type"))
        for group in groups
        for tool in group
    ]


def _events(events):
    named = (f"event: {e['type']}\n" if "type" in e else "" for e in events)
    lines = (f"{name}data: {json.dumps(e)}\n\n" for name, e in zip(named, events, strict=True))
    return "text/event-stream", "".join(lines)


def _chat_completions(request, step, number):
    message, finish = {"role": "assistant", "content": step}, "stop"
    if isinstance(step, Call):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message, finish = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    head = {"id": f"chat_{number}", "created": 0, "model": request["model"], "usage": usage}
    choice = {"index": 0, "finish_reason": finish}
    if not request.get("stream"):
        whole = head | {"object": "chat.completion", "choices": [choice | {"message": message}]}
        return "application/json", json.dumps(whole)
    chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    kind, body = _events([chunk])
    return kind, body + "data: [DONE]\n\n"


def _messages(request, step, number):
    if isinstance(step, Call):
        start = {"type": "tool_use", "id": f"toolu_{number}", "name": step.name, "input": {}}
        block, stop = start | {"input": step.arguments}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        start = {"type": "text", "text": ""}
        block, stop = start | {"text": step}, "end_turn"
        delta = {"type": "text_delta", "text": step}
    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "usage": usage}
    head |= {"model": request["model"], "content": [], "stop_reason": None}
    if not request.get("stream"):
        return "application/json", json.dumps(head | {"content": [block], "stop_reason": stop})
    return _events(
        [
            {"type": "message_start", "message": head},
            {"type": "content_block_start", "index": 0, "content_block": start},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]
    )


def _responses(request, step, number):
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
    item |= {"content": [{"type": "output_text", "text": step}]}
    if isinstance(step, Call):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step.name}
        item |= {"arguments": json.dumps(step.arguments), "namespace": step.namespace or None}
    elif isinstance(step, Script):
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec"}
        item |= {"input": step.code}
    head = {"id": f"resp_{number}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    if not request.get("stream"):
        return "application/json", json.dumps(head | {"usage": usage, "output": [item]})
    return _events(
        [
            {"type": "response.created", "response": head},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": head | {"usage": usage, "output": [item]}},
        ]
    )


def _gemini(request, step, number):
    part = {"text": step}
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.name, "args": step.arguments}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return _events([{"candidates": [candidate], "usageMetadata": usage}])


PROTOCOLS = {
    "/chat/completions": _chat_completions,
    "/messages": _messages,
    "/responses": _responses,
    ":streamGenerateContent": _gemini,
}
