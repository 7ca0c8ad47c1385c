from toolgate.cli.main import main

main()
