"""Every public function, through each interface that has it, beside a peer. See docs/speed.md."""
