"""A node whose plug-ins say what a test tells them to, and the endpoints that hear of it."""
import socket

from .endpoint import Endpoint
from .harness import edit_record
from .running import RunningCase, printing

HOSTILE = "a \"quoted\" \\ 'word'\nnext <b>&amp;</b> ]]> <!channel> $(touch pwned) `id` \uffff {{ .X }}"


def found(status, subject="part", message="as found", **more):
    return {"subject": subject, "status": status, "message": message, **more}


class MonitoredCase(RunningCase):
    def says(self, *results, check="probe"):
        self.plugin(check, printing(*results))

    def says_hostile_things(self):
        """In every field that a plug-in fills, and with a byte that is not UTF-8."""
        result = found("fail", HOSTILE, HOSTILE, fix=HOSTILE, metrics=[
            {"name": "odd", "value": 1, "unit": "a\"b", "conditions": {"host": HOSTILE, "a b": 1, "a-b": 2, "9": 3}}])
        self.says(result)
        self.plugin("bytes", r"printf 'CRITICAL \377\300 \033[31m\n'; exit 2")

    def endpoint(self, *statuses, **options):
        endpoint = Endpoint(statuses or [200], **options)
        self.addCleanup(endpoint.close)
        return endpoint

    def dead_url(self):
        """A port that is held, so that it is nobody else's, and refuses connections."""
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{holder.getsockname()[1]}"

    def shown(self, form, *arguments):
        """Standard output, in another format than JSON."""
        return self.run_plugins("--format", form, *arguments).stdout

    def age_state(self, name, change):
        edit_record(self.tmp / "state" / f"{name}.json", change)
