from webkeep.cli.app import main

main()
