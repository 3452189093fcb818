"""The binary works with what compose.yaml gives it."""

import functools
import subprocess
import unittest

import chart
import yaml
from stage import Stage, review_a_failure

SERVICES = yaml.safe_load((chart.ROOT / "compose.yaml").read_text())["services"]
OURS = {name: service for name, service in SERVICES.items() if service["image"] == "thrice:local"}


def is_healthy(name, process):
    kind, *command = OURS[name]["healthcheck"]["test"]
    assert kind == "CMD"
    command = [word.replace("$$", "$") for word in command]
    return subprocess.run(command, env={"THRICE_LISTEN": process.address()}, check=False).returncode == 0


class Compose(unittest.TestCase):
    def test_the_fleet_works(self):
        with Stage() as stage:
            ours = {"THRICE_DB": stage.db, "THRICE_KAFKA": stage.kafka, "THRICE_TOPIC_PREFIX": stage.name}
            running = {}
            for name, service in OURS.items():
                self.assertLessEqual(ours.keys(), service["environment"].keys())
                if "healthcheck" in service:
                    running[name] = stage.start(service["command"], service["environment"] | ours)
                else:
                    stage.run(service["command"], service["environment"] | ours)
            self.assertEqual(running.keys(), {"recorder", "projector", "gateway"})
            for name, process in running.items():
                process.until("its health check", functools.partial(is_healthy, name, process))
            review_a_failure(stage, running["gateway"])
            for name, process in running.items():
                process.stop(int(OURS[name]["stop_grace_period"].removesuffix("s")))

    def test_the_settings_name_the_files_own_servers(self):
        postgres, kafka = SERVICES["postgres"]["environment"], SERVICES["kafka"]["environment"]
        url = "postgres://{POSTGRES_USER}:{POSTGRES_PASSWORD}@postgres:5432/{POSTGRES_USER}".format(
            **postgres
        )
        for service in OURS.values():
            self.assertEqual(service["environment"]["THRICE_DB"], url)
            self.assertIn(
                f"://{service['environment']['THRICE_KAFKA']},", kafka["KAFKA_ADVERTISED_LISTENERS"]
            )

    def test_the_gateway_listens_on_its_published_port(self):
        (port,) = OURS["gateway"]["ports"]
        self.assertEqual(OURS["gateway"]["environment"]["THRICE_LISTEN"], f"0.0.0.0:{port.split(':')[-1]}")

    def test_ports_are_open_to_this_machine_only(self):
        ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
        self.assertEqual({port.split(":")[0] for port in ports}, {"127.0.0.1"})
