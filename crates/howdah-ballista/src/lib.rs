//! Howdah's plugin for Apache DataFusion Ballista.
