from shaderc_tool.cli import main

main()
