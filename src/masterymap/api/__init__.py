"""The Python interface: the pipeline's stages, on data frames. `masterymap` exports its public names."""
