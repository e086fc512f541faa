"""GET /metrics, as Prometheus's own parser reads it."""

from prometheus_client.parser import text_string_to_metric_families


def gauges(http, name):
    """A gauge's values, each by the values of its labels."""
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    samples = (sample for family in families if family.name == name for sample in family.samples)
    return {tuple(sample.labels.values()): sample.value for sample in samples}
