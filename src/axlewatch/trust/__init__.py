"""Trust in V2X senders, after Carie et al., "Hierarchical Trust Management for C-V2X Networks"."""
