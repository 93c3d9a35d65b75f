"""Read a reply of /metrics with Prometheus' own parser."""

from prometheus_client.parser import text_string_to_metric_families


def samples(text):
    """Values by "name" or "name label-value", without the prefix that every name must have."""
    found = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert all(sample.name.startswith("fedflow_") for sample in found)
    return {" ".join([s.name.removeprefix("fedflow_"), *s.labels.values()]): s.value for s in found}
