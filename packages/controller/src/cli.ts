export { runCommand } from "@kubeloom/command";
