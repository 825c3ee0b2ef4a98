from bgterm.hosts.cli import main

main()
