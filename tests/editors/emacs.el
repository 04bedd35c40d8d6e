;; Usage: emacs --batch -l emacs.el SETUP FILE. Prints what it saw, as JSON. -*- lexical-binding: t -*-
(require 'json)
(package-initialize)
(require 'eglot)

(defun wait-for (what look)
  (let ((deadline (+ (float-time) 120)))
    (while (not (funcall look))
      (when (> (float-time) deadline) (error "Gave up waiting for %s" what))
      (accept-process-output nil 0.1))))

(defun findings ()
  ;; In batch mode Emacs is never idle, so Flymake would not start a check by itself.
  (flymake-start)
  (flymake-diagnostics))

(load (pop command-line-args-left))
(find-file (pop command-line-args-left))
;; `eglot-ensure' connects after the next command.
(run-hooks 'post-command-hook)
(wait-for "the server" #'eglot-managed-p)
(wait-for "a finding" #'findings)

(let* ((finding (car (flymake-diagnostics)))
       (start (flymake-diagnostic-beg finding))
       (end (flymake-diagnostic-end finding)))
  (princ (json-encode `((message . ,(flymake-diagnostic-text finding))
                        (underlined . ,(buffer-substring-no-properties start end)))))
  (goto-char start)
  ;; The user, at the keyboard, accepts the choice that is offered first.
  (let ((last-nonmenu-event ?x)
        (completing-read-function (lambda (_prompt choices &rest _) (caar choices))))
    (eglot-code-actions start end "quickfix" t)))

(eglot--signal-textDocument/didChange)
(wait-for "the finding to clear" (lambda () (not (findings))))
(save-buffer)
(eglot-shutdown (eglot-current-server) nil 120)
