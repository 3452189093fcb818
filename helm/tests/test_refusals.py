"""Bad values are refused, with a message that names them."""

import unittest

import chart

SECRET = {"name": "thrice"}
SCALED = {"autoscaling": {"enabled": True}}

# The messages of the schema differ between Helm's releases, but each names the value.
REFUSALS = [
    ({"mode": "cluster"}, "mode.*fleet.*embedded"),
    ({"gatway": {"replicas": 3}}, "gatway"),
    ({"gateway": {"replicas": -1}}, "gateway.replicas"),
    ({"image": {"tag": 1.10}}, "image.tag.*string"),
    ({"fullnameOverride": "a" * 54}, "fullnameOverride"),
    ({"database": {"url": "postgres://thrice:password@db/thrice"}}, "database.*url"),
    ({"database": {"urlSecret": {"name": ""}}}, "database.urlSecret.name"),
    ({"kafka": {"servers": ""}}, "kafka.servers"),
    ({"kafka": {"topicPrefix": "a b"}}, "kafka.topicPrefix"),
    ({"kafka": {"options": {"client.id": "a\nacks=0"}}}, "kafka.options"),
    ({"kafka": {"options": {"sasl.password": "a"}}}, "put it in kafka.configSecret"),
    ({"topics": {"partitions": 0}}, "topics.partitions"),
    ({"briefs": {"holdout": 51}}, "briefs.holdout.*50"),
    ({"briefs": {"baseTier": "best"}}, "briefs.baseTier.*minimum"),
    ({"briefs": {"attemptBudget": 3}}, "briefs.attemptBudget.*4"),
    ({"publicUrl": "https://example.com/thrice"}, "publicUrl"),
    ({"pods": {"env": [{"name": "A", "value": 1}]}}, "pods.env.0.value.*string"),
    ({"pods": {"annotations": {"a": True}}}, "pods.annotations.*string"),
    ({"ingress": {"enabled": True}}, "needs ingress.host"),
    ({"webhooks": {"urlsSecret": SECRET}}, "needs webhooks.signingSecret"),
    ({"otlp": {"headersSecret": SECRET}}, "needs otlp.endpoint"),
    ({"alerts": {"enabled": True}}, "needs serviceMonitor.enabled"),
    ({"networkPolicy": {"enabled": True}, "serviceMonitor": {"enabled": True}}, "networkPolicy.metricsFrom"),
    ({"schemaRegistry": {"url": "https://a:b@example.com"}}, "put the URL in schemaRegistry.urlSecret"),
    ({"schemaRegistry": {"url": "https://example.com", "urlSecret": SECRET}}, "not both"),
    ({"schemaRegistry": {"tokenSecret": SECRET}}, "needs schemaRegistry.url"),
    ({"mode": "embedded", "gateway": SCALED}, "embedded mode runs one pod"),
    ({"recorder": {"autoscaling": {"enabled": True, "minReplicas": 9}}}, "minReplicas is above maxReplicas"),
    ({"gateway": SCALED | {"resources": {"requests": None}}}, "needs gateway.resources.requests.cpu"),
]


class Refusals(unittest.TestCase):
    def test_bad_values(self):
        for values, message in REFUSALS:
            with self.subTest(values), self.assertRaisesRegex(chart.Refused, message):
                chart.render(overrides=values)

    def test_a_release_name_that_no_service_can_have(self):
        with self.assertRaisesRegex(chart.Refused, "set fullnameOverride"):
            chart.render(release="1st")
        chart.render(overrides={"fullnameOverride": "first"}, release="1st")
