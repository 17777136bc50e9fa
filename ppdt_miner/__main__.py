"""Where `ppdt-miner` starts. The commands take a second to import, which `--version` is spared."""

from ppdt_core.release import asks_only_for_version, print_version
from ppdt_core.starting import lasting_imports


def main() -> None:
    if asks_only_for_version():
        print_version("ppdt-miner")
        return
    with lasting_imports():
        from ppdt_miner import cli

    cli.main()


if __name__ == "__main__":
    main()
