from toolgate.cli.entry import main

main()
