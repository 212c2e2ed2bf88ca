"""Rebuilding the ONNX graph that ships beside the line finder's weights: `python -m pipelines.finder_graph`.

The models get theirs from `recognizer quantize`.
"""

from recognizer.layout.finder_files import SHIPPED, WEIGHTS, build_network, network_settings
from recognizer.runtime.graphs import bring_along, graph_name, picture_graph


def rebuild_finder_graph() -> None:
    name = graph_name(SHIPPED / WEIGHTS, network_settings(SHIPPED))
    bring_along(SHIPPED, name, picture_graph(build_network(SHIPPED)))


if __name__ == "__main__":
    rebuild_finder_graph()
