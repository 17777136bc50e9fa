from ppdt_party.cli import main

main()
