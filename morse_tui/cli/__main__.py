from morse_tui.cli import main

main()
