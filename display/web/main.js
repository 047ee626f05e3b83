// Starts the application, or says why it cannot start.

import("erprof/app.js").catch((error) => {
  const notice = document.querySelector(".notice");
  if (notice) notice.textContent = error.message;
});
