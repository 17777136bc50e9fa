from ppdt_miner.cli import main

main()
