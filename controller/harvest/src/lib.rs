//! Inputs, words and passages that FuzzPilot takes from a target's source tree.
