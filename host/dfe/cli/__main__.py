from dfe.cli import main

main()
