-- Usage: nvim -l neovim.lua SETUP FILE. Prints what it saw, as JSON.
local patience = 120000
dofile(arg[1])
vim.cmd.edit(vim.fn.fnameescape(arg[2]))

local function findings()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.WARN })
end

assert(vim.wait(patience, function() return #findings() > 0 end), 'no finding was shown')
local finding = findings()[1]
local underlined = vim.api.nvim_buf_get_text(0, finding.lnum, finding.col, finding.end_lnum, finding.end_col, {})

vim.api.nvim_win_set_cursor(0, { finding.lnum + 1, finding.col })
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
assert(vim.wait(patience, function() return #findings() == 0 end), 'the finding did not clear')
vim.cmd.write()

local client = vim.lsp.get_clients({ bufnr = 0 })[1]
local run = { command = 'mlir-analyzer.run', arguments = { { uri = vim.uri_from_bufnr(0) } } }
local answer = assert(client:request_sync('workspace/executeCommand', run, patience, 0))
assert(answer.result, vim.inspect(answer))

io.stdout:write(vim.json.encode({ message = finding.message, underlined = underlined[1], stats = answer.result.stats }))
