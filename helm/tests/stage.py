"""Runs the real binary, with a database, topics and folders that last for one test."""

import contextlib
import http.server
import json
import os
import re
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

WAIT_SECONDS = 60
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Sink(http.server.BaseHTTPRequestHandler):
    """Stands in for webhooks' endpoints, the collector and the schema registry."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def sql(statement):
    command = ["psql", "--no-psqlrc", "--quiet", "--command", statement, os.environ["THRICE_DB"]]
    subprocess.run(command, check=True, env=os.environ | {"PGOPTIONS": "-c client_min_messages=warning"})


class Stage(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        # Of the database, the analysts' role and the topics.
        self.name = f"chart_{uuid.uuid4().hex[:12]}"
        self.kafka = os.environ["THRICE_KAFKA"]
        self.db = urllib.parse.urlsplit(os.environ["THRICE_DB"])._replace(path=f"/{self.name}").geturl()

    def __enter__(self):
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory()))
        sql(f"CREATE DATABASE {self.name}")
        self.callback(sql, f"DROP ROLE IF EXISTS {self.name}")
        self.callback(sql, f"DROP DATABASE {self.name} WITH (FORCE)")
        self.callback(self.delete_topics)
        sink = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink))
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        self.callback(sink.shutdown)
        self.sink = f"http://127.0.0.1:{sink.server_port}"
        return self

    def delete_topics(self):
        admin = AdminClient({"bootstrap.servers": self.kafka})
        topics = [name for name in admin.list_topics(timeout=30).topics if name.startswith(self.name)]
        if not topics:
            return
        for deletion in admin.delete_topics(topics).values():
            deletion.result()
        for deletion in admin.delete_consumer_groups([f"{self.name}.recorder"]).values():
            try:
                deletion.result()
            except KafkaException as error:
                if error.args[0].code() not in (KafkaError.GROUP_ID_NOT_FOUND, KafkaError.NON_EMPTY_GROUP):
                    raise

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.root))

    def run(self, args, env):
        """Runs a command to its end, and gives its output."""
        command = [os.environ["THRICE_BIN"], *args]
        done = subprocess.run(
            command,
            env=env,
            cwd=self.folder(),
            capture_output=True,
            text=True,
            timeout=WAIT_SECONDS,
            check=False,
        )
        assert done.returncode == 0, f"thrice {args} ended with {done.returncode}:\n{done.stderr}"
        return done.stdout

    def start(self, args, env):
        service = Service(args, env | {"THRICE_LISTEN": "127.0.0.1:0"}, self.folder(), self.folder() / "log")
        self.callback(service.end)
        return service


class Service:
    def __init__(self, args, env, folder, log):
        self.args, self.env, self.folder, self.log = args, env, folder, log
        with log.open("w") as file:
            command = [os.environ["THRICE_BIN"], *args]
            self.process = subprocess.Popen(command, env=env, cwd=folder, stdout=file, stderr=file)

    def fault(self, what):
        return f"thrice {self.args}: {what}\n{self.log.read_text()}"

    def until(self, what, look):
        """Gives the first true result of `look`, and fails at once if the process ends."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not (found := look()):
            assert time.monotonic() < deadline, self.fault(f"timed out waiting for {what}")
            with contextlib.suppress(subprocess.TimeoutExpired):
                raise AssertionError(self.fault(f"ended with {self.process.wait(0.05)} before {what}"))
        return found

    def address(self):
        return self.until(
            "its address", lambda: re.search(r"listening on http://([\d.:]+)", self.log.read_text())
        )[1]

    def ask(self, path, token=None, body=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        request = urllib.request.Request(f"http://{self.address()}{path}", body, headers)
        try:
            answer = DIRECT.open(request, timeout=WAIT_SECONDS)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return answer.status, answer.read().decode()

    def await_ok(self, path):
        self.until(f"200 from {path}", lambda: self.ask(path)[0] == 200)

    def end(self):
        # A killed recorder stays in its group, which then cannot be deleted.
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(WAIT_SECONDS)
        self.process.kill()
        self.process.wait()

    def stop(self, grace_seconds):
        self.process.terminate()
        assert self.process.wait(grace_seconds) == 0, self.fault("did not stop cleanly")
        assert not list(self.folder.iterdir()), self.fault("wrote outside its volumes")


def review_a_failure(stage, door):
    """Takes three runs and a reject to a decision, which needs the services to share their settings."""
    token = stage.run(["tokens", "create", "--role=reviewer"], door.env).strip()
    step = {"tool": "bash", "command": "make test", "status": "error", "output": "sh: 1: jq: not found"}
    runs = [{"type": "outcome", "id": f"run-{number}", "steps": [step]} for number in range(3)]
    # Only the ledger shows a conflict, so in a fleet this reject is a recorder's.
    runs.append(runs[0] | {"steps": []})
    status, text = door.ask("/v1/events?scope=shop", token, json.dumps(runs).encode())
    assert status == 200, text
    (item,) = door.until("an item", lambda: json.loads(door.ask("/v1/scopes/shop/inbox", token)[1])["items"])
    status, text = door.ask(f"/v1/scopes/shop/inbox/{item['id']}/decision", token, b'{"action": "resolve"}')
    assert status == 200, text
    rejects = json.loads(door.ask("/v1/scopes/shop/rejects", token)[1])["items"]
    assert [reject["reason"] for reject in rejects] == ["conflict"], rejects
