"""All the workloads of the race."""

import fused
import images
import products
import scans
from workload import Workload, uniform

GROUPS = fused.GROUPS | {
    "products": products.WORKLOADS,
    "images": images.WORKLOADS,
    "scans": scans.WORKLOADS,
}

# The race subtracts what each contender takes for this: its cost of being called from Python.
ONE_ELEMENT = Workload("one-element", "abs(x)", {"x": uniform(1, 2, 1)}, ("relu", 0))
