"""Each engine's name and the class that implements it."""

from masterymap.inference.base import InferenceEngine
from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.gibbs.engine import GibbsEngine
from masterymap.inference.mixture.engine import MixtureEngine
from masterymap.inference.traits.engine import TraitEngine

ENGINES: dict[str, type[InferenceEngine]] = {
    "mixture": MixtureEngine,
    "gibbs": GibbsEngine,
    "fluency": FluencyEngine,
    "traits": TraitEngine,
}
