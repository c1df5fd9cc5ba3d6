// What kubeloom's other packages share with this one. It may change in any release.
export { timerMs } from "./schedule.ts";
export { TimeSlice } from "./time-slice.ts";
