"""`python -m nnunet_topo` is `nnunet-topo`."""

from nnunet_topo.commands.main import main

if __name__ == "__main__":
    raise SystemExit(main())
